// A llama model of 100 kB in the GGUF format. Its tokens are bytes, and it answers "ok" to anything.

const bytes = (Kind, ...values) => Buffer.from(Kind.from(values).buffer)
const u32 = (value) => bytes(Uint32Array, value)
const u64 = (value) => bytes(BigUint64Array, BigInt(value))
const text = (value) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)])

/** Each type of value: its number in the format, and its bytes. */
const [whole, signed, real, string] = [
  [4, u32],
  [5, (value) => bytes(Int32Array, value)],
  [6, (value) => bytes(Float32Array, value)],
  [8, text],
]
const listOf = ([type, write]) => [9, (values) => Buffer.concat([u32(type), u64(values.length), ...values.map(write)])]

const hex = (byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`
const tokens = ["<unk>", "<s>", "</s>", ...Array.from({ length: 256 }, (_, byte) => hex(byte)), "ok"]
const [end, ok, width] = [2, tokens.length - 1, 32]

/** Like those of real models, it has the tools first, and then each message with its calls. */
const template = `{{ tools | tojson if tools }}{% for message in messages %}<|{{ message.role }}|>{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}<|end|>{% endfor %}
{%- if add_generation_prompt %}<|assistant|>{% endif %}`

const settings = [
  ["general.architecture", string, "llama"],
  ["llama.context_length", whole, 131_072],
  ["llama.embedding_length", whole, width],
  ["llama.feed_forward_length", whole, width],
  ["llama.block_count", whole, 1],
  ["llama.attention.head_count", whole, 1],
  ["llama.attention.layer_norm_rms_epsilon", real, 1e-5],
  ["tokenizer.ggml.model", string, "llama"],
  ["tokenizer.ggml.tokens", listOf(string), tokens],
  ["tokenizer.ggml.scores", listOf(real), tokens.map(() => 0)],
  // Unknown, control, byte and plain.
  ["tokenizer.ggml.token_type", listOf(signed), [2, 3, 3, ...Array(256).fill(6), 1]],
  ["tokenizer.chat_template", string, template],
]

const tensor = (name, shape, weightAt) => ({
  name: `${name}.weight`,
  shape,
  data: Buffer.from(
    Float32Array.from({ length: shape[0] * (shape[1] ?? 1) }, (_, at) => weightAt(Math.floor(at / width), at % width))
      .buffer,
  ),
})

/** The one block adds nothing, so a token depends on the last alone: the end follows "ok", and "ok" all others. */
const tensors = [
  tensor("token_embd", [width, tokens.length], (token, at) => Number(at === Number(token === ok))),
  tensor("output", [width, tokens.length], (token, at) => (token === [ok, end][at] ? 10 : 0)),
  ...["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map((name) => tensor(name, [width], () => 1)),
  ...["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"].map((name) =>
    tensor(`blk.0.${name}`, [width, width], () => 0),
  ),
]

export const tinyModel = () => {
  let offset = 0
  const head = Buffer.concat([
    Buffer.from("GGUF"),
    u32(3),
    u64(tensors.length),
    u64(settings.length),
    ...settings.flatMap(([name, [type, write], value]) => [text(name), u32(type), write(value)]),
    ...tensors.flatMap(({ name, shape, data }) => {
      offset += data.length
      return [text(name), u32(shape.length), ...shape.map(u64), u32(0), u64(offset - data.length)]
    }),
  ])
  return Buffer.concat([head, Buffer.alloc(-head.length & 31), ...tensors.map(({ data }) => data)])
}
