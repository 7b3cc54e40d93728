// Hooks that give a component the answer to what it asks now, and never to what it asked before.

import { createContext } from "preact";
import { useContext, useLayoutEffect, useMemo, useReducer, useRef } from "preact/hooks";
import { request } from "./api.js";
import { credential } from "./credential.js";
import { Loader } from "./loader.js";
import { positionIn } from "./positions.js";

/** The user on show: `owner`, `hasScopes` and `mayWrite`, and for changes, `revision`, `erasures` and `noteWrite`. */
export const Shown = createContext();

/**
 * Returns a `Loader`, which is a new one whenever the question or the credential differs. With no `path`, it asks
 * nothing. `read(ask, previous, wish, position)` is for a long list: `ask(fields)` sends the question with those.
 */
export function useAnswer(path, fields = {}, { method = "GET", read = (ask) => ask(), everyMs, alsoAnswers } = {}) {
  const { secret } = credential.use();
  const [, redraw] = useReducer((count) => count + 1, 0);
  const question = JSON.stringify([path || null, fields]);
  const loader = useMemo(() => {
    const readOnce = (signal, previous, wish) => {
      const ask = (more) => request(method, path, { ...fields, ...more }, { signal, secret, alsoAnswers });
      return read(ask, previous, wish, positionIn(question));
    };
    return new Loader(question, readOnce, redraw, everyMs);
  }, [secret, question]);
  useLayoutEffect(() => {
    if (path) loader.refresh();
    return () => loader.close();
  }, [loader]);
  return loader;
}

/** Asks about the user on show, and asks again whenever that user's data changes. */
export function useUserAnswer(path, fields, options) {
  const { owner, revision, erasures } = useContext(Shown);
  const loader = useAnswer(path, { ...owner, ...fields }, options);
  const seen = useRef();
  useLayoutEffect(() => {
    if (path && seen.current?.loader === loader) {
      if (seen.current.erasures === erasures) loader.refresh();
      else loader.noteErasure();
    }
    seen.current = { loader, erasures };
  }, [loader, revision, erasures]);
  return loader;
}
