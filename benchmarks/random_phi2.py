"""Save random weights in phi-2's shape, to time engines where the real ones are not at hand.

    python benchmarks/random_phi2.py FOLDER [PHI_1_5]

Such a model rarely writes a stop, so nearly every sample runs to the token limit.
"""

import sys

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

folder, phi = sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else "microsoft/phi-1_5"
config = AutoConfig.from_pretrained(
    phi, hidden_size=2560, intermediate_size=10240, num_hidden_layers=32
)
config.rope_parameters["partial_rotary_factor"] = config.partial_rotary_factor = 0.4
torch.manual_seed(0)
with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
AutoTokenizer.from_pretrained(phi).save_pretrained(folder)
