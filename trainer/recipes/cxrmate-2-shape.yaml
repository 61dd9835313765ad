# CXRMate-2's shape: a pretrained vision transformer and language model that also read the indication and the prior.
# The two models and every number are this project's choices, not that paper's. This recipe has never run.
# Give --dataset, with priors: `cxrmate prepare` makes one of MIMIC-CXR or CheXpert Plus.
encoder_weights: microsoft/rad-dino
decoder_weights: Qwen/Qwen2.5-1.5B
architecture:
  vision_config: {pooled_grid: 12}
  context: [indication, prior]
output_dir: runs/cxrmate-2-shape

frozen: encoder\.backbone
max_images: 3
learning_rate: 5.0e-5
lr_scheduler_type: cosine
warmup_steps: 500
weight_decay: 0.01
per_device_train_batch_size: 4
per_device_eval_batch_size: 16
gradient_checkpointing: true
num_train_epochs: 3
bf16: auto
dataloader_num_workers: 8
generation_num_beams: 1
save_steps: 2000
save_total_limit: 2
