// The drill form offers the labels of the snapshot that is chosen in it.
import { request } from "./session.js";

const { snapshot, scenario } = document.getElementById("drill").elements;
let offered = snapshot?.value;
let isChosen = false;

async function offerLabels() {
  const asked = snapshot.value;
  if (asked === offered) return;
  const answer = await request(`${location.pathname}?snapshot=${asked}`);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (!answer.ok || snapshot.value !== asked) return;
  for (const id of ["label-suggestions", "id_label_helptext"]) document.getElementById(id).replaceWith(page.getElementById(id));
  offered = asked;
}

// A restored draft fires `input` too.
snapshot?.addEventListener("input", () => {
  isChosen = true;
  offerLabels();
});

scenario?.addEventListener("change", () => {
  const own = scenario.selectedOptions[0].dataset.snapshot;
  if (isChosen || ![...snapshot.options].some((option) => option.value === own)) return;
  snapshot.value = own;
  offerLabels();
});
