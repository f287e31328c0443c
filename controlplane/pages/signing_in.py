"""Signing in and out, and the first admin."""

from django.contrib import auth
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from controlplane import accounts
from controlplane.pages.access import PUBLIC, page
from controlplane.pages.forms import show_form
from routes.validation import Invalid


@page(GET=PUBLIC, POST=PUBLIC)
def login(request: HttpRequest) -> HttpResponse:
    context = {"needs_admin": accounts.setup_code() is not None}
    view = LoginView.as_view(template_name="login.html", next_page="/", extra_context=context)
    response = view(request)
    assert isinstance(response, HttpResponse)
    return response


@page(POST=PUBLIC)
def logout(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("/login")


@page(GET=PUBLIC, POST=PUBLIC)
def setup(request: HttpRequest) -> HttpResponse:
    code, error = request.GET.get("code", ""), None
    if not accounts.is_setup_code(code):
        return render(request, "setup.html", {"spent": True}, status=403)
    if request.method == "POST":
        name, password = request.POST.get("username", ""), request.POST.get("password", "")
        try:
            admin = accounts.create_first_admin(code=code, name=name.strip(), password=password)
        except Invalid as refusal:
            error = refusal
        else:
            auth.login(request, admin, "django.contrib.auth.backends.ModelBackend")
            return redirect("/")
    return show_form(request, "setup.html", {}, error, ["name", "password"])
