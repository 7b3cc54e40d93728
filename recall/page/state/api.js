// Requests to the API.

import { credential, noteRefusal } from "./credential.js";

const GIVE_UP_MS = 90_000; // longer than the API's own time-out, whose answer says more
const unanswered = new Set();

export class ApiError extends Error {
  /** `code` is undefined unless memstream itself answered. */
  constructor(message, { status, code, retrySeconds } = {}) {
    super(message);
    Object.assign(this, { status, code, retrySeconds });
  }

  get mayPass() {
    return !this.code || this.status === 429 || this.status >= 500;
  }
}

export function longestWaitMs() {
  return Math.max(0, ...[...unanswered].map(({ started }) => performance.now() - started));
}

/** `fields` go in the query of a GET or a DELETE, and otherwise in the body. Null ones are left out. */
export async function request(
  method,
  path,
  fields = {},
  { signal, secret = credential.get().secret, alsoAnswers } = {},
) {
  const given = Object.entries(fields).filter(([, value]) => value != null);
  const inQuery = method === "GET" || method === "DELETE";
  const { response, answer } = await exchange(`api/v1/${path}${inQuery ? `?${new URLSearchParams(given)}` : ""}`, {
    method,
    body: inQuery ? null : JSON.stringify(Object.fromEntries(given)),
    headers: secret ? { Authorization: `Bearer ${secret}` } : {},
    cache: "no-store", // or erased text could stay in the browser's cache
    signal: AbortSignal.any([AbortSignal.timeout(GIVE_UP_MS), ...(signal ? [signal] : [])]),
  });
  if (answer && (response.ok || response.status === alsoAnswers)) return answer;

  const { status } = response;
  const message = answer?.message ?? `something other than memstream answered, with ${status}`;
  const error = new ApiError(asSentence(message), {
    status,
    code: answer?.code,
    retrySeconds: Number(response.headers.get("Retry-After")) || undefined,
  });
  if (status === 401) noteRefusal(secret, error.message);
  throw error;
}

async function exchange(url, options) {
  const waiting = { started: performance.now() };
  unanswered.add(waiting);
  try {
    const response = await fetch(url, options);
    const isJson = response.headers.get("Content-Type")?.includes("json");
    return { response, answer: isJson ? await response.json() : null };
  } catch {
    throw new ApiError("The API does not answer.");
  } finally {
    unanswered.delete(waiting);
  }
}

/** A message that starts with a field's name keeps its case. */
const asSentence = (message) =>
  message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/\.?$/, ".");

export const memoryPath = (id) => `memories/${encodeURIComponent(id)}`;
