"""The demo's two controls. Outside the demo, they do not exist."""

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme

from controlplane.accounts import OPERATORS
from controlplane.pages.access import page


@page(POST=OPERATORS)
def control(request: HttpRequest, hollow: bool) -> HttpResponse:
    if not settings.DEMO:
        raise Http404
    from controlplane.demo import story

    messages.success(request, story.turn_leader_hollow() if hollow else story.heal_all())
    back = request.POST.get("next", "")
    return HttpResponseRedirect(back if url_has_allowed_host_and_scheme(back, None) else "/")
