# The first stage of openi-small. Give --dataset, a manifest of Open-i.
architecture:
  vision_config: {backbone: resnet18.a1_in1k, image_size: 256}
  text_config: {hidden_size: 256, intermediate_size: 768, num_hidden_layers: 4, num_attention_heads: 4, attention_dropout: 0.1}
encoder_weights: timm
vocab_size: 2500
output_dir: runs/small-sft

clean_reports: true
jitter: 0.2
single_image_share: 0.2
finding_loss_weight: 2.0
learning_rate: 1.0e-3
encoder_learning_rate: 4.0e-4
lr_scheduler_type: cosine
warmup_steps: 50
weight_decay: 0.05
per_device_train_batch_size: 32
per_device_eval_batch_size: 100
num_train_epochs: 12
bf16: true
logging_steps: 80

eval_strategy: "no"
save_strategy: epoch
save_total_limit: 1
