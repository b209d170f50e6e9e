// Who is signed in. The key is kept in `sessionStorage`, which ends with the tab.

const KEY = "packhost key";

/** `me` is what `GET /me` last answered. */
export const session = { key: sessionStorage.getItem(KEY) ?? "", me: undefined };

/** Keeps the key for a reload. */
export function rememberKey() {
  sessionStorage.setItem(KEY, session.key);
}

/** Forgets the key, and all else that this tab has kept. */
export function forgetKey() {
  session.key = "";
  sessionStorage.clear();
}

/** Whether the key has any of these scopes. */
export const can = (...scopes) => scopes.some((scope) => session.me.scopes.includes(scope));
