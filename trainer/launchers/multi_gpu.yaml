# A copy of the model on each GPU of one machine. It has never run on GPUs.
#   accelerate launch --config_file trainer/launchers/multi_gpu.yaml --num_processes 4 trainer/sft.py ...
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 8
gpu_ids: all
mixed_precision: bf16
use_cpu: false
