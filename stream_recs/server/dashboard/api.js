// Calls to the server, and the three ways in which one can fail.
export class Refused extends Error {} // the request is wrong
export class Locked extends Error {} // the key is missing, wrong or limited
export class Away extends Error {} // no answer, or none from stream-recs

export const savedKey = () => sessionStorage.getItem("key") ?? "";
export const saveKey = (key) => sessionStorage.setItem("key", key);

export const get = (path, parameters, how) => call("GET", path, { parameters, ...how });
export const post = (path, body) => call("POST", path, { body });
export const put = (path, body) => call("PUT", path, { body });
export const remove = (path, parameters) => call("DELETE", path, { parameters });

async function call(method, path, { parameters = {}, body, key = savedKey(), seconds = 30 }) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]));
  const headers = { "X-Dashboard": "1", ...(key && { Authorization: `Bearer ${asBytes(key)}` }) };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(1000 * seconds) };
  let reply, content;
  try {
    reply = await fetch(`v1/${path}?${new URLSearchParams(pairs)}`, request);
    content = await reply.json();
  } catch {
    throw new Away(reply ? `Something else answers in its place, with status ${reply.status}.` : "It does not answer.");
  }
  if (reply.ok) return content;
  if (reply.status >= 500) throw new Away(content.error ?? `It answers with status ${reply.status}.`);
  if (reply.status === 401) throw new Locked(key && "That is not this server's API key.");
  if (reply.status === 403) throw new Locked(limitOf(content.error));
  throw new Refused(content.error);
}

// A header holds bytes, and the server compares those of UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

function limitOf(cause) {
  const job = cause.match(/can only (.*)/)?.[1];
  return job ? `That key can only ${job}. The dashboard needs the API key.` : cause;
}
