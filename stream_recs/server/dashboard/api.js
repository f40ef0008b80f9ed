// Calls to the server, and what the page shows when one fails.
import { byId } from "./elements.js";

export async function ask(path, parameters = {}, body = undefined) {
  const key = sessionStorage.getItem("key");
  const reply = await fetch(`v1/${path}?${new URLSearchParams(parameters)}`, {
    method: body ? "POST" : "GET",
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    body: body && JSON.stringify(body),
  });
  const content = await reply.json();
  const locked = reply.status === 401 || reply.status === 403;
  byId("unlock").hidden = !locked;
  document.querySelector("main").hidden = locked;
  if (!reply.ok) throw new Error(locked && !key ? "" : content.error);
  return content;
}

export function showingTrouble(work) {
  return async (event) => {
    event?.preventDefault();
    let message = "";
    try {
      await work();
    } catch (error) {
      message = error instanceof TypeError ? "The server does not answer." : error.message;
    }
    Object.assign(byId("trouble"), { textContent: message, hidden: !message });
  };
}
