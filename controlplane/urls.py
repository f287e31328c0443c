from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("controlplane.api.urls")),
    path("", include("controlplane.monitoring.urls")),
    path("", include("controlplane.alerts.pages")),
    path("", include("controlplane.pages.urls")),
]
