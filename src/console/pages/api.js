// Calls to the server. The token lasts as long as the tab.

export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

// Lost is thrown when the server, or a database behind it, does not answer.
export class Lost extends Error {}

const readTimeout = 30_000;

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  clear: () => sessionStorage.removeItem("token"),
};

// send returns the reply's JSON with its ETag and warnings.
export async function send(method, url, { body, headers } = {}) {
  let response, text;
  try {
    response = await fetch(url, {
      method,
      body: body && JSON.stringify(body),
      headers: { "EMCO-Dialect": "22", ...(token.get() && { Authorization: `Bearer ${token.get()}` }), ...headers },
      cache: "no-store",
      signal: method === "GET" ? AbortSignal.timeout(readTimeout) : null,
    });
    text = await response.text();
  } catch {
    throw new Lost("The server does not answer.");
  }
  if (response.status >= 502 && response.status <= 504) throw new Lost(response.status === 503 ? text : "The server does not answer.");
  if (!response.ok) throw new Refusal(response.status, text.trim());
  const warnings = [...(response.headers.get("Warning") ?? "").matchAll(/299 - "((?:[^"\\]|\\.)*)"/g)].map((match) => match[1].replace(/\\(.)/g, "$1"));
  return { value: text ? JSON.parse(text) : null, etag: response.headers.get("ETag"), warnings };
}

export const get = async (path) => (await send("GET", `/v2${path}`)).value;
export const post = async (path, body) => (await send("POST", `/v2${path}`, { body })).value;

// at is a template whose values each become one segment, or one value of a query.
export const at = (parts, ...values) => parts.reduce((path, part, i) => path + encodeURIComponent(values[i - 1]) + part);
