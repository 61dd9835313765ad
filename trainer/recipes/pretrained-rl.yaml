# EAST with LoRA, after pretrained-sft. Give --dataset, a manifest of Open-i.
model: runs/pretrained-sft
dataset_name: Open-i
output_dir: runs/pretrained-rl

use_peft: true
reward: cxrmate.trainer.rewards:finding_gain + 2*rouge-l
clean_reports: true
max_images: 2
max_new_tokens: 128
generation_num_beams: 1
learning_rate: 3.0e-5
per_device_train_batch_size: 8
max_steps: 160
bf16: auto
logging_steps: 1
save_steps: 20
save_total_limit: 1
