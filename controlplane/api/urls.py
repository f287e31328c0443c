from django.urls import URLPattern, path
from drf_spectacular.views import SpectacularJSONAPIView

from controlplane.accounts import EVERYONE
from controlplane.api import config, controls, gateways, insight, records, schema, tokens
from controlplane.api.access import Endpoint
from controlplane.api.backlog import ReportBacklog
from controlplane.config.document import MODELS

__all__ = ["schema", "urlpatterns"]  # Importing `schema` registers it with drf-spectacular.


class OpenApi(Endpoint, SpectacularJSONAPIView):
    roles = {"GET": EVERYONE}


def _resources() -> list[URLPattern]:
    patterns = []
    for kind in MODELS:
        collection, member = config.resource(kind)
        patterns += [
            path(f"{kind}s", collection.as_view()),
            path(f"{kind}s/<str:name>", member.as_view()),
        ]
    return patterns


urlpatterns = [
    path("reports", gateways.Reports.as_view(throttle_classes=[ReportBacklog])),
    path("chains/<str:name>/current", gateways.Current.as_view()),
    path("chains/<str:name>/export/<str:gateway>", gateways.Export.as_view()),
    path("chains/<str:name>/ranking", insight.ChainRanking.as_view()),
    path("chains/<str:name>/comparison", insight.ChainComparison.as_view()),
    path("chains/<str:name>/versions", records.Versions.as_view()),
    path("chains/<str:name>/versions/<int:version>", records.VersionDetail.as_view()),
    path("chains/<str:name>/pin", controls.PinChain.as_view()),
    path("chains/<str:name>/unpin", controls.UnpinChain.as_view()),
    path("routes/<str:name>/block", controls.BlockRoute.as_view()),
    path("routes/<str:name>/unblock", controls.UnblockRoute.as_view()),
    path("routes/<str:name>/probe", controls.ProbeRoute.as_view()),
    path("routes/<str:name>/status", insight.RouteStatus.as_view()),
    path("routes/<str:name>/history", records.History.as_view()),
    *_resources(),
    path("config", config.Config.as_view()),
    path("probes", records.Probes.as_view()),
    path("probes/<int:pk>", records.ProbeDetail.as_view()),
    path("blocks", records.Blocks.as_view()),
    path("blocks/<int:pk>", records.BlockDetail.as_view()),
    path("events", records.Events.as_view()),
    path("events/<int:pk>", records.EventDetail.as_view()),
    path("gateways", records.Gateways.as_view()),
    path("spend", insight.Spend.as_view()),
    path("problems", insight.Problems.as_view()),
    path("tokens", tokens.Tokens.as_view()),
    path("tokens/<int:pk>", tokens.TokenDetail.as_view()),
    path("openapi.json", OpenApi.as_view()),
]
