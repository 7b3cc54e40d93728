// The API key or JWT. It is kept until the tab closes, and never in the URL.

import { createStore } from "./store.js";

const STORED_AS = "memstream-key";

/** `refusal` is why the API would not take `secret`, or would not do without one. */
export const credential = createStore({ secret: sessionStorage.getItem(STORED_AS) ?? "", refusal: null });

export function setSecret(secret) {
  sessionStorage.setItem(STORED_AS, secret);
  credential.set({ secret, refusal: null });
}

export function noteRefusal(secret, refusal) {
  const current = credential.get();
  if (secret === current.secret && !current.refusal) credential.set({ secret, refusal });
}

/** Takes off what comes along when a key is copied from a document, a chat or a header. */
export function secretIn(pasted) {
  const secret = pasted
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .replace(/^[\s`\p{Quotation_Mark}]*((Bearer|JWT)\s+)?[`\p{Quotation_Mark}]*/iu, "")
    .replace(/[\s`\p{Quotation_Mark}]+$/u, "");
  if (!secret) throw new Error("Paste a key or a JWT.");
  const [stray] = secret.match(/[^ -~]/u) ?? [];
  if (stray) throw new Error(`A key cannot have the character “${stray}”. Copy it again.`);
  return secret;
}
