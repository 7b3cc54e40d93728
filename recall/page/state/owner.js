// Whose memory to show: what the URL asks for, as far as the credential reaches and the stores have it.

import { useLayoutEffect } from "preact/hooks";
import { useAnswer } from "./answers.js";
import { credential } from "./credential.js";
import { readNames } from "./lists.js";
import { nameOwner, place } from "./place.js";

const CHANGES_EVERY_MS = 1000;
const NAMES_EVERY_MS = 5000;

const useNames = (path, fields, field) => useAnswer(path, fields, { read: readNames(field), everyMs: NAMES_EVERY_MS });

export function useOwner() {
  const asked = place.use();
  const access = useAnswer(!credential.use().refusal && "access");
  const granted = access.answer;
  // The API would answer with the credential's own tenant and user, which must not stand under these names.
  const forbidden = ["tenant_id", "user_id"].find(
    (name) => granted?.[name] && asked[name] && asked[name] !== granted[name],
  );

  const tenants = useNames(granted && "tenants", {}, "tenant_ids");
  const tenant_id =
    granted && !forbidden ? (asked.tenant_id ?? granted.tenant_id ?? firstTenant(tenants.answer)) : null;
  const users = useNames(tenant_id && "users", { tenant_id }, "user_ids");
  const user_id = tenant_id && (asked.user_id ?? users.answer?.items[0]);

  const owner = user_id ? { tenant_id, user_id } : null;
  const changes = useAnswer(owner && "changes", owner, { everyMs: CHANGES_EVERY_MS });
  const isStored = Boolean(changes.answer?.stored);
  const scopes = useNames(isStored && "scopes", owner, "scopes");
  const lacksScope =
    asked.scope && scopes.answer && !scopes.answer.hasMore && !scopes.answer.items.includes(asked.scope);

  useLayoutEffect(() => {
    if (isStored && !(asked.tenant_id && asked.user_id)) nameOwner(owner);
  }, [isStored, asked]);
  return { access, forbidden, tenants, tenant_id, users, owner, changes, isStored, scopes, lacksScope };
}

function firstTenant(tenants) {
  if (!tenants) return null;
  return tenants.items.includes("default") ? "default" : (tenants.items[0] ?? "default");
}
