# The second stage of openi-small: the decoder learns to follow the frozen encoder. Give --dataset, a manifest of Open-i.
model: runs/openi-encoder
output_dir: runs/openi-decoder

augment: false
cache_images: true
clean_reports: true
reword_reports: 10
max_images: 2
single_image_share: 0.2
finding_loss_weight: 1.0
finding_slope: 3.0
finding_bias: -0.4
borrowed_findings_share: 0.3
learning_rate: 2.0e-3
lr_scheduler_type: cosine
warmup_steps: 50
weight_decay: 0.05
per_device_train_batch_size: 16
num_train_epochs: 16
bf16: true
logging_steps: 158

eval_strategy: "no"
save_strategy: epoch
save_total_limit: 1
