"""What has happened, newest first: probes, blocks, events, versions, history and the fleet."""

from typing import Any

import django_filters as filters
import msgspec
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.pagination import CursorPagination

from controlplane.accounts import VIEWERS
from controlplane.api.access import Endpoint
from controlplane.models import Gateway
from evaluations.models import Probe, ProbeTranscript, Rollup
from evaluations.probing.transcript import Transcript
from evaluations.results import unpack_transcript
from routes.catalog import catalog
from routes.models import Block, Event, Snapshot


class Newest(CursorPagination):
    """A cursor costs the same on any page of any size of table."""

    page_size, max_page_size, page_size_query_param = 100, 1_000, "limit"

    def get_ordering(self, request: Any, queryset: Any, view: Any) -> tuple[str, ...]:
        return (view.newest_by,)

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> Any:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (ValueError, ValidationError):
            raise NotFound(self.invalid_cursor_message) from None


class Listing(Endpoint, ListAPIView[Any]):
    roles = {"GET": VIEWERS}
    pagination_class = Newest
    filter_backends = [DjangoFilterBackend]
    newest_by = "-id"


class Detail(Endpoint, RetrieveAPIView[Any]):
    roles = {"GET": VIEWERS}


class OfRoute(serializers.ModelSerializer[Any]):
    route = serializers.CharField(source="route.name")


class Timed(filters.FilterSet):  # type: ignore[misc]
    since = filters.IsoDateTimeFilter("at", "gte")
    until = filters.IsoDateTimeFilter("at", "lt")


class ProbeSerializer(OfRoute):
    class Meta:
        model = Probe
        exclude = ["kept"]


class ProbeDetailSerializer(ProbeSerializer):
    transcript = serializers.SerializerMethodField()

    @extend_schema_field(Transcript)  # type: ignore[arg-type]
    def get_transcript(self, probe: Probe) -> Any:
        stored = ProbeTranscript.objects.filter(probe=probe).first()
        return stored and msgspec.to_builtins(unpack_transcript(stored.data))


class ProbeFilter(Timed):
    route = filters.CharFilter("route__name")
    run = filters.CharFilter(method="of_run")

    class Meta:
        model = Probe
        fields = ["suite", "case", "outcome", "reason"]

    def of_run(self, probes: QuerySet[Probe], name: str, run: str) -> QuerySet[Probe]:
        return probes.exclude(run="").filter(run=run)


class Probes(Listing):
    queryset = Probe.objects.select_related("route")
    serializer_class, filterset_class, newest_by = ProbeSerializer, ProbeFilter, "-at"


class ProbeDetail(Detail):
    queryset = Probe.objects.select_related("route")
    serializer_class = ProbeDetailSerializer


class BlockSerializer(OfRoute):
    active = serializers.SerializerMethodField()

    class Meta:
        model = Block
        exclude = ["endpoint"]

    def get_active(self, block: Block) -> bool:
        return block.lifted_at is None


class BlockFilter(Timed):
    route = filters.CharFilter("route__name")
    active = filters.BooleanFilter("lifted_at", "isnull")

    class Meta:
        model = Block
        fields = ["source"]


class Blocks(Listing):
    queryset = Block.objects.select_related("route")
    serializer_class, filterset_class = BlockSerializer, BlockFilter


class BlockDetail(Detail):
    queryset = Block.objects.select_related("route")
    serializer_class = BlockSerializer


class EventSerializer(serializers.ModelSerializer[Event]):
    class Meta:
        model = Event
        fields = ["id", "at", "actor", "action", "subject", "reason", "before", "after"]


class EventFilter(Timed):
    class Meta:
        model = Event
        fields = ["actor", "action", "subject"]


class Events(Listing):
    queryset = Event.objects.all()
    serializer_class, filterset_class, newest_by = EventSerializer, EventFilter, "-at"


class EventDetail(Detail):
    queryset = Event.objects.all()
    serializer_class = EventSerializer


class VersionSerializer(serializers.ModelSerializer[Snapshot]):
    class Meta:
        model = Snapshot
        fields = ["version", "at", "status", "first_hop", "cause"]


class VersionDetailSerializer(VersionSerializer):
    document = serializers.SerializerMethodField()

    class Meta(VersionSerializer.Meta):
        fields = [*VersionSerializer.Meta.fields, "document"]

    def get_document(self, snapshot: Snapshot) -> dict[str, Any]:
        return msgspec.json.decode(snapshot.document, type=dict[str, Any])


class Versions(Listing):
    queryset = Snapshot.objects.defer("document")
    serializer_class, newest_by = VersionSerializer, "-version"

    def get_queryset(self) -> QuerySet[Snapshot]:
        return super().get_queryset().filter(chain=catalog().chain(self.kwargs["name"]))


class VersionDetail(Detail):
    queryset = Snapshot.objects.all()
    serializer_class, lookup_field = VersionDetailSerializer, "version"

    def get_queryset(self) -> QuerySet[Snapshot]:
        return super().get_queryset().filter(chain=catalog().chain(self.kwargs["name"]))


class RollupSerializer(serializers.ModelSerializer[Rollup]):
    class Meta:
        model = Rollup
        exclude = ["id", "route"]


class RollupFilter(filters.FilterSet):  # type: ignore[misc]
    span = filters.ChoiceFilter(choices=[(Rollup.HOUR, "hour"), (Rollup.DAY, "day")])
    source = filters.CharFilter()
    since = filters.IsoDateTimeFilter("start", "gte")


class History(Listing):
    """A route's verdicts, quality, latency and cost by hour and by day."""

    queryset = Rollup.objects.all()
    serializer_class, filterset_class, newest_by = RollupSerializer, RollupFilter, "-start"

    def get_queryset(self) -> QuerySet[Rollup]:
        return super().get_queryset().filter(route=catalog().route(self.kwargs["name"]))


class GatewaySerializer(serializers.ModelSerializer[Gateway]):
    class Meta:
        model = Gateway
        exclude = ["id"]


class Gateways(Listing):
    queryset = Gateway.objects.all()
    serializer_class, filterset_fields = GatewaySerializer, ["name", "chain"]
