from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from console.accounts import views

urlpatterns = [
    path("login/", views.SignIn.as_view(), name="login"),
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("session/", views.session, name="session"),
    path("signed-in/", views.signed_in, name="signed-in"),
    path("setup/<str:token>/", views.set_up, name="setup"),
    path("waiting/", views.waiting, name="waiting"),
    path("password/", views.own_password, name="password"),
    path("users/", views.users, name="users"),
    path("users/new/", views.new_user, name="user-new"),
    path("users/<uuid:pk>/", views.edit_user, name="user"),
    path("users/<uuid:pk>/password/", views.reset_password, name="user-password"),
    path("users/<uuid:pk>/admission/", views.decide_admission, name="user-admission"),
    path("tokens/", views.tokens, name="tokens"),
    path("tokens/<uuid:pk>/revoke/", views.revoke_token, name="token-revoke"),
]
