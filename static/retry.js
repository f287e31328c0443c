// A plain GET, so that a form that met the outage is never sent again unseen.
setInterval(async () => {
  const response = await fetch(location.href, { method: "HEAD" }).catch(() => null);
  if (response && response.status < 500) location.replace(response.ok ? location.pathname + location.search : "/");
}, 5000);
