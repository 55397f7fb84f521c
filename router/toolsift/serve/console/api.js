// Requests to the server, with failures in plain words.

const KEY_ITEM = "toolsift-key";
const PATIENCE_SECONDS = 120;

export const UNREACHABLE = "The server cannot be reached. Check that it is running.";

/** `status` is HTTP's, or 0 if no answer came. */
export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const storedKey = {
  get: () => sessionStorage.getItem(KEY_ITEM),
  set: (key) => sessionStorage.setItem(KEY_ITEM, key),
  clear: () => sessionStorage.removeItem(KEY_ITEM),
};

/** Options: `query`, `body`, `method`, `key`, and `seconds` to wait. A body makes it a POST. */
export async function api(path, options = {}) {
  const { query, body, key = storedKey.get(), seconds = PATIENCE_SECONDS } = options;
  const request = {
    method: options.method ?? (body ? "POST" : "GET"),
    headers: key ? { "x-toolsift-key": key } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(seconds * 1000),
  };
  const url = query ? `v1/${path}?${new URLSearchParams(query)}` : `v1/${path}`;

  let response;
  try {
    response = await fetch(url, request);
  } catch (error) {
    if (error.name !== "TimeoutError") throw new ApiError(UNREACHABLE, 0);
    throw new ApiError(`The server did not answer within ${seconds} seconds.`, 0);
  }
  // A reverse proxy answers for a stopped server with a page of its own.
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const fallback = `The server gave no usable answer (HTTP ${response.status}). Try again.`;
  throw new ApiError(answer?.error?.message ?? fallback, response.status);
}

export function inCatalog(catalog, path, options) {
  return api(`catalogs/${encodeURIComponent(catalog)}/${path}`, options);
}
