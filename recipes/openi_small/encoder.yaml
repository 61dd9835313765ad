# The first stage of openi-small: the encoder and its head learn the findings. Its decoder is not kept.
dataset: runs/openi-small/labels.jsonl
dataset_name: Open-i and NIH ChestX-ray14, each study shown one to four times an epoch
output_dir: runs/openi-small/encoder

architecture:
  vision_config:
    backbone: convnext_tiny.fb_in22k_ft_in1k
    backbone_kwargs: {depths: [3, 3, 9, 0], drop_path_rate: 0.1}  # the last stage's blocks alone are 28 MB
    image_size: 256
    whole_image: true
    pooled_grid: 1
  text_config: {hidden_size: 8, intermediate_size: 8, num_hidden_layers: 1, num_attention_heads: 1}
  finding_labels: [
    Cardiomegaly, Lung Opacity, Lung Lesion, Edema, Consolidation, Pneumonia, Atelectasis, Pneumothorax,
    Pleural Effusion, Pleural Other, Fracture, Support Devices,
    Low Lung Volumes, Hyperinflation, Tortuous Aorta, Spinal Degeneration, Hernia,
  ]
encoder_weights: timm
frozen: stem|stages\.[01]\.|conv_dw

max_images: 2
jitter: 0.12
learning_rate: 5.0e-4
encoder_learning_rate: 2.5e-4
lr_scheduler_type: cosine
warmup_steps: 100
weight_decay: 0.05
per_device_train_batch_size: 24
num_train_epochs: 2
bf16: auto
logging_steps: 50

eval_steps: 0.125
save_steps: 0.125
save_total_limit: 8
load_best_model_at_end: false  # 296 studies are too few to choose by
