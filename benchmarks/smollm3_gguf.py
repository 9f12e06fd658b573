"""SmolLM3's weights as a GGUF file, since Ollama can run this architecture but not import it."""

import json
from pathlib import Path

import gguf
from safetensors.torch import load_file


def convert(folder: Path, out: Path) -> None:
    """Write the model in a Hugging Face `folder` to `out`, at 16 bits a weight."""
    config = json.loads((folder / "config.json").read_text())
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(out, "smollm3", use_temp_file=True)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokeniser = json.loads((folder / "tokenizer.json").read_text())
    usual, added = tokeniser["model"]["vocab"], tokeniser["added_tokens"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list([*sorted(usual, key=usual.get), *(token["content"] for token in added)])
    kinds = gguf.TokenType
    special = [kinds.CONTROL if token["special"] else kinds.USER_DEFINED for token in added]
    writer.add_token_types([kinds.NORMAL] * len(usual) + special)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, layers)
    for part in sorted(folder.glob("*.safetensors")):
        for name, tensor in load_file(part).items():
            weights = (tensor.half() if tensor.ndim > 1 else tensor.float()).numpy()
            if "q_proj" in name or "k_proj" in name:
                # Hugging Face keeps each head's rotated pairs in two halves; GGUF interleaves them.
                halves = weights.reshape(-1, 2, config["hidden_size"] // heads // 2, len(weights.T))
                weights = halves.swapaxes(1, 2).reshape(weights.shape)
            writer.add_tensor(str(names.get_name(name, try_suffixes=[".weight"])), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
