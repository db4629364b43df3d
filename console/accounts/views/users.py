from typing import Any
from uuid import UUID

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from console.accounts import forms, services
from console.accounts.identities import Identity
from console.accounts.models import Role, Token, User
from console.accounts.roles import SignedInRequest, require_role
from console.pages.errors import errors_to_form, errors_to_messages
from console.pages.forms import post_data
from console.pages.responses import SAVED_HEADER, form_page
from console.pages.tables import Filter, Table

NEWCOMERS_SHOWN = 20


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    redirect_authenticated_user = True

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        needs_setup = services.setup_token() is not None
        return super().get_context_data(**context, needs_setup=needs_setup, provider=settings.OIDC_NAME)


@login_not_required
@never_cache
@ensure_csrf_cookie
@sensitive_post_parameters()
def session(request: HttpRequest) -> HttpResponse:
    """For session.js: 204 if the user that an open page was rendered for is signed in, or else 401 with a form."""
    username = request.GET.get("username", "")
    form = AuthenticationForm(request, post_data(request), initial={"username": username}, auto_id="sign_in_%s")
    if form.is_valid():
        auth.login(request, form.get_user())
        form = AuthenticationForm(request, initial=form.initial, auto_id=form.auto_id)
    if request.user.is_authenticated and request.GET.get("user") == str(request.user.pk):
        return HttpResponse(status=204)
    context = {"form": form, "username": username, "provider": settings.OIDC_NAME}
    response = render(request, "accounts/sign_in_again.html", context, status=401)
    response["WWW-Authenticate"] = "Session"
    return response


@login_not_required
@never_cache
def set_up(request: HttpRequest, token: str) -> HttpResponse:
    if not services.is_setup_token(token):
        messages.error(request, "That set-up link is wrong, or has been used.")
        return redirect("login")
    form = forms.FirstAdminForm(post_data(request))
    if form.is_valid():
        with errors_to_form(form):
            data = form.cleaned_data
            admin = services.create_first_admin(token=token, username=data["username"], password=data["password"])
            auth.login(request, admin, "django.contrib.auth.backends.ModelBackend")
            return redirect("home")
    return render(request, "accounts/set_up.html", {"form": form})


def own_password(request: SignedInRequest) -> HttpResponse:
    if not request.user.has_usable_password():
        messages.info(request, "You sign in through your identity provider, which keeps your password.")
        return redirect("home")
    form = forms.OwnPasswordForm(request.user, post_data(request))
    if form.is_valid():
        with errors_to_form(form):
            services.set_password(actor=request.user, user=request.user, password=form.cleaned_data["password"])
            auth.update_session_auth_hash(request, request.user)
            messages.success(request, "Your password is changed, and you are signed out everywhere else.")
            return redirect("home")
    return form_page(request, "Change your password", form)


def users(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    sort, show = ("username", "email", "role", "last_login"), Filter("All roles", "role", Role.choices)
    table = Table(request, User.objects.all(), search=("username", "email"), sort=sort, show=show)
    waiting = SocialAccount.objects.filter(user__is_waiting=True, user__username__icontains=table.search_text)
    latest = waiting.select_related("user").order_by("-date_joined")[:NEWCOMERS_SHOWN]
    newcomers = [(account.user, Identity.of(account.extra_data)) for account in latest]
    context = {"table": table, "newcomers": newcomers, "waiting_count": waiting.count()}
    return render(request, "accounts/users.html", context)


@require_POST
def decide_admission(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    user, admit = get_object_or_404(User, pk=pk), request.POST.get("verdict") == "admit"
    if not user.is_waiting:
        messages.info(request, f"{user} is {user.status} already.")
        return redirect("users")
    with errors_to_messages(request):
        services.update_user(actor=request.user, user=user, is_active=admit, resource_version=user.resource_version)
        messages.success(request, f"{user} can now sign in." if admit else f"{user} is declined.")
    return redirect("users")


def new_user(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    form = forms.NewUserForm(post_data(request))
    if form.is_valid():
        with errors_to_form(form):
            fields = {name: form.cleaned_data[name] for name in ("username", "password", "role", "email")}
            messages.success(request, f"{services.create_user(actor=request.user, **fields)} can now sign in.")
            return redirect("users")
    return _user_page(request, "Add a user", form)


def edit_user(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    user = get_object_or_404(User, pk=pk)
    form = forms.UserForm.of(user, post_data(request))
    if form.is_valid():
        with errors_to_form(form):
            services.update_user(actor=request.user, user=user, **form.cleaned_data)
            return redirect("home" if user == request.user else "users")
    return _user_page(request, user.username, form)


def reset_password(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    user = get_object_or_404(User, pk=pk)
    if user == request.user:
        return redirect("password")
    form = forms.PasswordForm(post_data(request))
    if form.is_valid():
        with errors_to_form(form):
            services.set_password(actor=request.user, user=user, password=form.cleaned_data["password"])
            messages.success(request, f"{user} has a new password, and is signed out everywhere.")
            return redirect("users")
    return _user_page(request, f"Set a password for {user}", form)


@never_cache
def tokens(request: SignedInRequest) -> HttpResponse:
    form, secret = forms.TokenForm(post_data(request)), ""
    if form.is_valid():
        with errors_to_form(form):
            name = form.cleaned_data["name"]
            _, secret = services.create_token(actor=request.user, name=name, expires=form.expires())
            form = forms.TokenForm()
    visible = Token.objects.all() if request.user.is_admin else request.user.tokens.all()
    sort = ("name", "user__username", "created", "last_used", "expires")
    table = Table(request, visible.select_related("user"), search=("name", "user__username"), sort=sort)
    response = render(request, "accounts/tokens.html", {"form": form, "secret": secret, "table": table})
    if secret:
        response[SAVED_HEADER] = "true"
    return response


@require_POST
def revoke_token(request: SignedInRequest, pk: UUID) -> HttpResponse:
    services.revoke_token(actor=request.user, token=get_object_or_404(Token, pk=pk))
    messages.success(request, "The token is revoked.")
    return redirect("tokens")


def _user_page(request: HttpRequest, title: str, form: BaseForm) -> HttpResponse:
    return form_page(request, title, form, back=("Users", reverse("users")))
