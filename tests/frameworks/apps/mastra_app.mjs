// @mastra/core 1.85.0, /memory 1.41.2, /observability 1.23.1 and /otel-exporter 1.5.1, with zod and
// @opentelemetry/exporter-trace-otlp-proto.
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { Memory } from "@mastra/memory";
import { Observability } from "@mastra/observability";
import { OtelExporter } from "@mastra/otel-exporter";
import { z } from "zod";

const tool = (id, execute) => createTool({ id, description: id, inputSchema: z.object({ parcel_id: z.string() }), execute });
const agent = new Agent({
  id: "parcels",
  name: "Parcels",
  instructions: "You track parcels.",
  model: { id: "local/script", url: process.env.OPENAI_BASE_URL, apiKey: "none" },
  memory: new Memory({ storage: new InMemoryStore() }),
  tools: {
    find_parcel: tool("find_parcel", async () => ({ status: "lost" })),
    resend_parcel: tool("resend_parcel", async () => { throw new Error("out of stock"); }),
  },
});
const custom = { endpoint: `${process.env.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces`, protocol: "http/protobuf" };
const exporters = [new OtelExporter({ provider: { custom } })];
const observability = new Observability({ configs: { otel: { serviceName: "parcels", exporters } } });
const mastra = new Mastra({ agents: { agent }, observability, logger: false });
for (const text of process.argv.slice(2)) {
  await mastra.getAgent("agent").generate(text, { memory: { thread: "parcel-chat", resource: "someone" } });
}
await mastra.shutdown();
