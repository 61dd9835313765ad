# The last stage of openi-small.
model: runs/openi-small/decoder
dataset: runs/openi-small/reports.jsonl
dataset_name: Open-i's reports in shared wording, each study shown twice
output_dir: runs/openi-small/east

reward: >-
  recipes/openi_small/rewards.py:likeness + 0.1*recipes/openi_small/rewards.py:complete
  + 0.1*recipes/openi_small/rewards.py:readable + 0.1*no-contradiction
num_generations: 8
entropy_weight: 0.05
augment: false
cache_images: true
cache_folder: runs/openi-small/cache
single_image_share: 0.3
max_new_tokens: 100
learning_rate: 2.0e-4
lr_scheduler_type: linear
warmup_steps: 5
per_device_train_batch_size: 8
per_device_eval_batch_size: 64
max_steps: 200
bf16: auto
attn_implementation: eager
logging_steps: 50

eval_steps: 50
metric_for_best_model: reward
save_total_limit: 1
