"use strict";

// Keeps the list current. Reloading the page would leave a browser's error page while the server restarts.
setInterval(async () => {
  const text = await fetch(location.href, { signal: AbortSignal.timeout(5000) }).then((reply) => reply.text()).catch(() => "");
  const [shown, fresh] = [document, new DOMParser().parseFromString(text, "text/html")].map((page) => page.querySelector("#progress"));
  document.querySelector("#offline").hidden = Boolean(fresh);
  if (fresh && fresh.innerHTML !== shown.innerHTML) shown.replaceWith(fresh);
}, 3000);
