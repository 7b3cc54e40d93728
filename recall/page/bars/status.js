// Whether what is on show can be trusted to be current.

import { useEffect, useReducer } from "preact/hooks";
import { html } from "../parts/html.js";
import { count } from "../parts/wording.js";
import { useAnswer } from "../state/answers.js";
import { longestWaitMs } from "../state/api.js";
import { credential } from "../state/credential.js";
import { currentFailure } from "../state/loader.js";

const SLOW_MS = 1500;
const REDRAW_EVERY_MS = 250;
const HEALTH_EVERY_MS = 10_000;

export function Status({ pipeline, isBlocked }) {
  const health = useAnswer("health", {}, { everyMs: HEALTH_EVERY_MS, alsoAnswers: 503 });
  const [, redraw] = useReducer((ticks) => ticks + 1, 0);
  useEffect(() => {
    const timer = setInterval(redraw, REDRAW_EVERY_MS);
    return () => clearInterval(timer);
  }, []);
  const [level, words, detail] = describe(health.answer, pipeline.answer, isBlocked);
  // The detail changes often, so it is kept out of what a screen reader announces.
  return html`<p id="status" class=${level}><span role="status">${words}</span>${detail && ` (${detail})`}</p>`;
}

function describe(health, pipeline, isBlocked) {
  const waitedMs = longestWaitMs();
  const { mongodb: _secondNameOfMongo, ...stores } = health?.dependencies ?? {};
  const down = Object.keys(stores).filter((name) => stores[name] !== "healthy");
  if (down.length) return ["bad", `Down: ${down.join(", ")}`];
  if (currentFailure()) return ["bad", "Not up to date"];
  if (waitedMs > SLOW_MS) return ["warning", "Waiting for the API", `${Math.round(waitedMs / 1000)} s`];
  if (credential.get().refusal) return ["warning", "Not signed in"];
  if (isBlocked) return ["bad", "Refused"];
  if (!health || !pipeline) return ["", "Connecting"];
  const lag = Object.values(pipeline.lag).reduce((sum, records) => sum + records, 0);
  return lag ? ["warning", "Behind", count(lag, "record")] : ["good", "Up to date"];
}
