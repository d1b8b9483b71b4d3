"""Small random models in the shapes of real ones, with a byte-level tokenizer."""

VOCABULARY = 257
_COMMON = {
    "vocab_size": 320,  # padded beyond the tokenizer's, as phi-1.5's is
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "hidden_size": 64,
    "intermediate_size": 96,
    "max_position_embeddings": 4096,
    "initializer_range": 0.15,  # wide enough for attention to be far from uniform
    "bos_token_id": None,
    "eos_token_id": None,
    "pad_token_id": None,
}
ARCHITECTURES = {
    "gpt2": {},
    "phi": {"hidden_size": 160, "num_attention_heads": 2, "partial_rotary_factor": 0.4},
    "llama": {"num_key_value_heads": 2},
    "mistral": {"num_key_value_heads": 1, "sliding_window": 12},
    "qwen2": {"num_key_value_heads": 2, "hidden_size": 48},
    "qwen3": {"num_key_value_heads": 2, "head_dim": 32},
    "gpt_neox": {},
    "gemma2": {"num_key_value_heads": 2, "head_dim": 16},
    "bloom": {},
}


def tiny_tokenizer():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: id for id, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|endoftext|>")


def tiny_model(architecture="gpt2", **changes):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    settings = _COMMON | ARCHITECTURES.get(architecture, {}) | changes
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **settings))
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.1)
    return model.eval().requires_grad_(False)


def tiny_model_folder(path, architecture="gpt2", **changes):
    tiny_model(architecture, **changes).save_pretrained(path)
    tiny_tokenizer().save_pretrained(path)
    return path
