from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path
from django.views.generic import TemplateView

from console.accounts.views import audit, users

urlpatterns = [
    path("login/", users.SignIn.as_view(), name="login"),
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("session/", users.session, name="session"),
    # Where single sign-on ends if an open page started it in a new tab.
    path("signed-in/", TemplateView.as_view(template_name="accounts/signed_in.html"), name="signed-in"),
    path("setup/<str:token>/", users.set_up, name="setup"),
    path("waiting/", login_not_required(TemplateView.as_view(template_name="accounts/waiting.html")), name="waiting"),
    path("password/", users.own_password, name="password"),
    path("users/", users.users, name="users"),
    path("users/new/", users.new_user, name="user-new"),
    path("users/<uuid:pk>/", users.edit_user, name="user"),
    path("users/<uuid:pk>/password/", users.reset_password, name="user-password"),
    path("users/<uuid:pk>/admission/", users.decide_admission, name="user-admission"),
    path("tokens/", users.tokens, name="tokens"),
    path("tokens/<uuid:pk>/revoke/", users.revoke_token, name="token-revoke"),
    path("audit/", audit.log, name="audit"),
]
