# The second stage of openi-small. Give --dataset, a manifest of Open-i.
model: runs/small-sft
output_dir: runs/small-rl

# ROUGE-L keeps the reports fluent and complete; the finding reward alone would be happy with a list of labels.
reward: cxrmate.trainer.rewards:finding_gain + 2*rouge-l
entropy_weight: 0.05
clean_reports: true
jitter: 0.2
single_image_share: 0.2
max_new_tokens: 128
learning_rate: 1.0e-4
lr_scheduler_type: linear
warmup_steps: 10
per_device_train_batch_size: 32
per_device_eval_batch_size: 100
max_steps: 240
bf16: true
logging_steps: 20

eval_strategy: "no"
save_strategy: epoch
save_total_limit: 1
