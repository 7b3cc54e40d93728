// Changing a memory.

import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Shown } from "./answers.js";
import { ApiError, request } from "./api.js";
import { createStore } from "./store.js";

const OUTCOME_EVERY_MS = 1000;

/** Changes that failed once their fact had been closed. Each has its `error`, and the place `to` find the fact. */
export const lateFailures = createStore([]);

/**
 * Returns `send(method, path, fields, success)`, which gives the error if there was one, and what to tell the reader:
 * `progress` while it runs, and then `success` or `error`. Those stay until the next command.
 */
export function useCommands(fact) {
  const { owner, noteWrite } = useContext(Shown);
  const [state, setState] = useState({});
  const isOpen = useRef(true);
  useLayoutEffect(() => () => (isOpen.current = false), []);

  async function send(method, path, fields, success) {
    setState({ progress: "Saving…" });
    try {
      const answer = await request(method, path, { ...owner, ...fields });
      if (answer.status === "pending") {
        setState({ progress: "The change is accepted, and waits for the pipeline…" });
        await waitForOutcome(answer.command_id, owner);
      }
      setState({ success });
      return null;
    } catch (error) {
      setState({ error });
      if (!isOpen.current) lateFailures.set([...lateFailures.get(), { error, to: { ...owner, fact, panel: "facts" } }]);
      return error;
    } finally {
      noteWrite();
    }
  }

  return { ...state, send };
}

async function waitForOutcome(commandId, owner) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, OUTCOME_EVERY_MS));
    const outcome = await request("GET", `commands/${encodeURIComponent(commandId)}`, owner).catch((error) => {
      if (!error.mayPass) throw error;
    });
    if (outcome?.status === "succeeded") return;
    if (outcome?.status === "failed") throw new ApiError(outcome.reason, { status: 409, code: outcome.code });
  }
}
