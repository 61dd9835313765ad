# EAST after small-sft. Give --dataset, a manifest of Open-i.
model: runs/small-sft
output_dir: runs/small-rl

# ROUGE-L keeps the reports fluent and complete; the finding reward alone would be happy with a list of labels.
reward: cxrmate.trainer.rewards:finding_gain + 2*rouge-l
entropy_weight: 0.05
num_generations: 8
teacher_forcing_weight: 0.5
clean_reports: true
max_images: 2
jitter: 0.15
single_image_share: 0.2
max_new_tokens: 120
learning_rate: 1.0e-4
lr_scheduler_type: linear
warmup_steps: 10
per_device_train_batch_size: 8
per_device_eval_batch_size: 100
max_steps: 160
bf16: auto
logging_steps: 10

eval_steps: 40
save_strategy: epoch
save_total_limit: 1
