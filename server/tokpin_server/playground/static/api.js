// Calls to the server that served this page. Addresses are relative, so a proxy may put it under a prefix.

const TOKEN_KEY = "tokpin-token";

export class CallError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export const setToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);
export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`;
  let response, answer;
  try {
    response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
    answer = await response.json();
  } catch {
    const cause = response ? `The server answered with status ${response.status}.` : "The server cannot be reached.";
    throw new CallError({ code: "unavailable", message: `${cause} Check that it is running, and try again.` });
  }
  if (response.ok) return answer;
  if (answer.code === "unauthenticated") dispatchEvent(new Event("tokpin-sign-in"));
  throw new CallError(answer);
}

export const rpc = (method, body) => post(`tokpin.v1.TokenizerService/${method}`, body);

/** Asks about the chosen versions, always by digest. */
export const ask = (view, versions, body) =>
  post(`playground/${view}`, { tokenizers: versions.map((version) => version.digest), ...body });
