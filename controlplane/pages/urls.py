from django.urls import path

from controlplane.pages import assets, overview, signing_in

urlpatterns = [
    path("", overview.overview),
    path("login", signing_in.login),
    path("logout", signing_in.logout),
    path("setup", signing_in.setup),
    path("static/<version>/<name>", assets.asset),
]
