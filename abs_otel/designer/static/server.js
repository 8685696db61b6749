// Talks to `abs-otel design`.

export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} name @param {object} body @param {AbortSignal} [signal] */
async function post(name, body, signal) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  };
  const response = await fetch(`api/${name}`, options).catch(() => {
    throw new Refusal(
      "The designer does not answer. If it has stopped, copy the file's text before you leave this page.",
      0,
    );
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The designer answered ${response.status}.` }));
  throw new Refusal(error, response.status);
}

/** @param {string} name @param {object} body @returns {Promise<Value>} */
export async function ask(name, body = {}) {
  return (await post(name, body)).json();
}

/** @param {object} body @returns {AsyncGenerator<Progress>} */
export async function* progressOfRun(body) {
  const reader = (await post("run", body)).body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.map((line) => JSON.parse(line));
  }
}
