// Turns a SmolLM2 checkpoint (Llama architecture, bfloat16 safetensors) into the GGUF file that llama.cpp loads.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const ALIGNMENT = 32;
const VALUE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };
const TENSOR = { float32: 0, bfloat16: 30 };
const TOKEN = { normal: 1, control: 3 };

const NAMES = {
  "model.embed_tokens": "token_embd",
  "model.norm": "output_norm",
  "model.layers": "blk",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  "self_attn.q_proj": "attn_q",
  "self_attn.k_proj": "attn_k",
  "self_attn.v_proj": "attn_v",
  "self_attn.o_proj": "attn_output",
  "mlp.gate_proj": "ffn_gate",
  "mlp.up_proj": "ffn_up",
  "mlp.down_proj": "ffn_down",
};

const u32 = (n) => Buffer.from(Uint32Array.of(n).buffer);
const u64 = (n) => Buffer.from(BigUint64Array.of(BigInt(n)).buffer);
const text = (value) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const padded = (bytes) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);

const integer = (n) => [u32(VALUE.uint32), u32(n)];
const float = (n) => [u32(VALUE.float32), Buffer.from(Float32Array.of(n).buffer)];
const string = (value) => [u32(VALUE.string), text(value)];
const array = (type, items) => [u32(VALUE.array), u32(type), u64(items.length), Buffer.concat(items)];

function metadata(config, { model, added_tokens }) {
  const tokens = Object.keys(model.vocab).sort((a, b) => model.vocab[a] - model.vocab[b]);
  const special = new Set(added_tokens.map(({ id }) => id));
  const kinds = tokens.map((_, id) => u32(special.has(id) ? TOKEN.control : TOKEN.normal));
  return Object.entries({
    "general.architecture": string("llama"),
    "llama.block_count": integer(config.num_hidden_layers),
    "llama.context_length": integer(config.max_position_embeddings),
    "llama.embedding_length": integer(config.hidden_size),
    "llama.feed_forward_length": integer(config.intermediate_size),
    "llama.attention.head_count": integer(config.num_attention_heads),
    "llama.attention.head_count_kv": integer(config.num_key_value_heads),
    "llama.attention.layer_norm_rms_epsilon": float(config.rms_norm_eps),
    "llama.rope.freq_base": float(config.rope_theta),
    "tokenizer.ggml.model": string("gpt2"),
    "tokenizer.ggml.pre": string("smollm"),
    "tokenizer.ggml.tokens": array(VALUE.string, tokens.map(text)),
    "tokenizer.ggml.token_type": array(VALUE.int32, kinds),
    "tokenizer.ggml.merges": array(VALUE.string, model.merges.map(text)),
    "tokenizer.ggml.bos_token_id": integer(config.bos_token_id),
    "tokenizer.ggml.eos_token_id": integer(config.eos_token_id),
    "tokenizer.ggml.add_bos_token": [u32(VALUE.bool), Buffer.of(0)],
  });
}

/** Transformers rotates the two halves of each head against each other, and llama.cpp neighbouring rows. */
function interleave(data, rows, headSize) {
  const width = data.length / rows;
  const reordered = Array.from({ length: rows }, (_, row) => {
    const place = row % headSize;
    const from = row - place + (place >> 1) + ((place & 1) * headSize) / 2;
    return data.subarray(from * width, (from + 1) * width);
  });
  return Buffer.concat(reordered);
}

const toFloat32 = (data) =>
  Buffer.from(Uint32Array.from({ length: data.length / 2 }, (_, i) => data.readUInt16LE(i * 2) << 16).buffer);

function tensors(file, headSize) {
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...index } = JSON.parse(file.toString("utf8", 8, start));
  return Object.entries(index).map(([key, { shape, data_offsets }]) => {
    const name = Object.entries(NAMES).reduce((result, [from, to]) => result.replace(from, to), key);
    const data = file.subarray(start + data_offsets[0], start + data_offsets[1]);
    if (shape.length === 1) return { name, shape, type: TENSOR.float32, data: toFloat32(data) };
    const rotated = /attn_[qk]\./.test(name);
    return { name, shape, type: TENSOR.bfloat16, data: rotated ? interleave(data, shape[0], headSize) : data };
  });
}

export function writeGguf(checkpoint, path) {
  const read = (name) => readFileSync(join(checkpoint, name));
  const config = JSON.parse(read("config.json"));
  const fields = metadata(config, JSON.parse(read("tokenizer.json")));
  const weights = tensors(read("model.safetensors"), config.hidden_size / config.num_attention_heads);
  const header = [Buffer.from("GGUF"), u32(3), u64(weights.length), u64(fields.length)];
  for (const [key, value] of fields) header.push(text(key), ...value);
  let offset = 0;
  for (const { name, shape, type, data } of weights) {
    header.push(text(name), u32(shape.length), ...shape.toReversed().map(u64), u32(type), u64(offset));
    offset += Math.ceil(data.length / ALIGNMENT) * ALIGNMENT;
  }
  writeFileSync(path, padded(Buffer.concat(header)));
  for (const { data } of weights) writeFileSync(path, padded(data), { flag: "a" });
}
