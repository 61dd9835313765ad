# The last stage of openi-small. Give --dataset, a manifest of Open-i.
model: runs/openi-decoder
output_dir: runs/openi-rl

# Longer runs, and a larger entropy weight, made the text worse.
reward: 0.3*cxrmate.trainer.rewards:finding_gain + cxrmate.trainer.rewards:consistency + 0.2*rouge-l
entropy_weight: 0.2
augment: false
cache_images: true
max_images: 2
single_image_share: 0.2
max_new_tokens: 120
learning_rate: 3.0e-5
lr_scheduler_type: linear
warmup_steps: 10
per_device_train_batch_size: 32
max_steps: 80
bf16: true
logging_steps: 20

eval_strategy: "no"
save_strategy: epoch
save_total_limit: 1
