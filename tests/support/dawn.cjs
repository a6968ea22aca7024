// Answers each line of JSON, an exported kernel, with a line that says what Dawn makes of it.
const { createInterface } = require("node:readline");
const { pathToFileURL } = require("node:url");

const PAST_A_LIMIT = /exceeds? (the )?maximum|larger than the maximum/;
const LIMITS = [
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupStorageSize",
  "maxStorageBuffersPerShaderStage",
];

async function open(gpu) {
  const adapter = await gpu.requestAdapter();
  if (!adapter) return null;
  const requiredLimits = Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]]));
  // Dawn crashes if its instance is collected before a device.
  return { gpu, device: await adapter.requestDevice({ requiredLimits }) };
}

async function judge({ device }, { code, bindings }, visibility) {
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code });
  const entries = bindings.map(({ binding, type, size }) => ({
    binding,
    visibility,
    buffer: { type, minBindingSize: size ?? 0 },
  }));
  const bindGroupLayouts = [device.createBindGroupLayout({ entries })];
  const layout = device.createPipelineLayout({ bindGroupLayouts });
  device.createComputePipeline({ layout, compute: { module, entryPoint: "main" } });
  const error = await device.popErrorScope();
  const { messages } = await module.getCompilationInfo();
  const isValid = [...messages].every(({ type }) => type !== "error");
  const message = error?.message ?? null;
  return { error: message, is_past_a_limit: isValid && PAST_A_LIMIT.test(message ?? "") };
}

async function main() {
  const { create, globals } = await import(pathToFileURL(require.resolve("webgpu")));
  const visibility = globals.GPUShaderStage.COMPUTE;
  // The null backend generates no code, so it is fast, but it has only the default limits.
  const quick = await open(create(["backend=null"]));
  let real;
  for await (const line of createInterface({ input: process.stdin })) {
    const kernel = JSON.parse(line);
    let answer = await judge(quick, kernel, visibility);
    if (answer.is_past_a_limit) {
      if (real === undefined) real = await open(create([]));
      if (real) answer = await judge(real, kernel, visibility);
    }
    console.log(JSON.stringify(answer));
  }
  process.exit();
}

main();
