// Swagger UI has a dark theme under a class of its own.
function followTheme() {
  const root = document.documentElement;
  root.classList.toggle("dark-mode", root.dataset.bsTheme === "dark");
}

followTheme();
document.addEventListener("themechange", followTheme);
