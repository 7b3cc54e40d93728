// Changing a memory.

import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Shown } from "./answers.js";
import { ApiError, request } from "./api.js";
import { credential } from "./credential.js";
import { createStore } from "./store.js";

const OUTCOME_EVERY_MS = 1000;

/** Changes that failed once their fact had been closed. Each has its `error`, the link `to` it, and the `secret`. */
export const lateFailures = createStore([]);

/**
 * For the memory that `loader` reads, returns `send(method, path, fields, success)`, which gives the error if there was
 * one. The rest is what to tell the reader: `progress` while it runs, and then `success` or `error`, until `clear`.
 */
export function useCommands(fact, loader) {
  const { owner, noteWrite } = useContext(Shown);
  const [state, setState] = useState({});
  const isOpen = useRef(true);
  useLayoutEffect(() => () => (isOpen.current = false), []);

  // A command goes by the memory's version, so the next one has to wait until the memory has been read again.
  const progress = state.progress ?? (loader.wish && "Reading it again…");
  const wasBusy = useRef();
  useLayoutEffect(() => {
    if (state.success && !wasBusy.current) setState({}); // somebody else has changed it since
  }, [loader.answer?.version]);
  useLayoutEffect(() => void (wasBusy.current = progress));

  async function send(method, path, fields, success) {
    const { secret } = credential.get();
    setState({ progress: "Saving…" });
    try {
      const answer = await request(method, path, { ...owner, ...fields });
      if (answer.status === "pending") {
        setState({ progress: "The change is accepted, and waits for the pipeline…" });
        await waitForOutcome(answer.command_id, owner, secret);
      }
      setState({ success });
      return null;
    } catch (error) {
      setState({ error });
      const failure = { error, secret, to: { ...owner, fact, panel: "facts" } };
      if (!isOpen.current) lateFailures.set([...lateFailures.get(), failure]);
      return error;
    } finally {
      if (isOpen.current) loader.ask("after a command");
      noteWrite();
    }
  }

  return { ...state, progress, send, clear: () => setState({}) };
}

/** It gives up when the credential changes, since another one may never be told the outcome. */
async function waitForOutcome(commandId, owner, secret) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, OUTCOME_EVERY_MS));
    if (credential.get().secret !== secret || credential.get().refusal) return;
    const outcome = await request("GET", `commands/${encodeURIComponent(commandId)}`, owner).catch(() => null);
    if (outcome?.status === "succeeded") return;
    if (outcome?.status === "failed") throw new ApiError(outcome.reason, { status: 409, code: outcome.code });
  }
}
