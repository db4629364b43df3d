from django.urls import path

from console.advice.models import Question
from console.advice.views import effective_config, questions, trials
from console.work.views import cancel

urlpatterns = [
    path("profiles/<uuid:pk>/effective/", effective_config.effective, name="profile-effective"),
    path("profiles/revisions/<uuid:pk>/try/", trials.try_on_revision, name="revision-try"),
    path("runs/<uuid:pk>/try/", trials.try_on_run, name="run-try"),
    path("runs/trials/<uuid:pk>/", trials.trial, name="trial"),
    path("runs/trials/<uuid:pk>/save/", trials.save, name="trial-save"),
    path("runs/<uuid:pk>/ask/", questions.ask, name="run-ask"),
    path("runs/questions/<uuid:pk>/", questions.question, name="question"),
    path("runs/questions/<uuid:pk>/cancel/", cancel, {"model": Question}, name="question-cancel"),
    path("runs/questions/<uuid:pk>/try/<int:index>/", questions.try_answer, name="question-try"),
]
