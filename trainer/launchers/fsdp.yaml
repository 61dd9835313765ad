# The weights, gradients and optimiser state, shared out among one machine's GPUs. It has never run.
# It serves teacher forcing without validation:
#   accelerate launch --config_file trainer/launchers/fsdp.yaml trainer/sft.py --eval_strategy no ...
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 8
mixed_precision: bf16
use_cpu: false
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_offload_params: false
  fsdp_cpu_ram_efficient_loading: false  # each process builds the whole model, and checks it against its sources
  fsdp_state_dict_type: FULL_STATE_DICT  # so that a checkpoint is a model that cxrmate.load takes
