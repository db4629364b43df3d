from django.urls import path

from console.advice.views import effective, examples, questions, trials

urlpatterns = [
    path("profiles/<uuid:pk>/effective/", effective.effective, name="profile-effective"),
    path("profiles/revisions/<uuid:pk>/try/", trials.try_on_revision, name="revision-try"),
    path("runs/<uuid:pk>/try/", trials.try_on_run, name="run-try"),
    path("runs/trials/<uuid:pk>/", trials.trial, name="trial"),
    path("runs/trials/<uuid:pk>/save/", trials.save, name="trial-save"),
    path("runs/<uuid:pk>/ask/", questions.ask, name="run-ask"),
    path("runs/questions/<uuid:pk>/", questions.question, name="question"),
    path("runs/questions/<uuid:pk>/cancel/", questions.cancel, name="question-cancel"),
    path("runs/questions/<uuid:pk>/try/<int:index>/", questions.try_answer, name="question-try"),
    path("examples/<slug:slug>/trouble/", examples.example, name="example"),
    path("examples/<slug:slug>/run/", examples.run, name="example-run"),
    path("examples/<slug:slug>/prove/<int:index>/", examples.prove, name="example-prove"),
]
