# A small model with a finding head, from Open-i's reports as they were written. Give --dataset, a manifest of Open-i.
architecture:
  vision_config: {backbone: densenet121.ra_in1k, image_size: 256, whole_image: true, pooled_grid: 1}
  text_config: {hidden_size: 256, intermediate_size: 768, num_hidden_layers: 3, num_attention_heads: 4}
  finding_labels: [
    Cardiomegaly, Lung Opacity, Lung Lesion, Edema, Consolidation, Pneumonia, Atelectasis, Pneumothorax,
    Pleural Effusion, Pleural Other, Fracture, Support Devices,
  ]
  weights_license: other
  weights_notice: >-
    These weights were trained on Open-i, the Indiana University chest X-ray collection of the U.S. National Library of
    Medicine (Demner-Fushman et al., 2016), which is under CC BY-NC-ND 4.0. They are for non-commercial research only.
encoder_weights: timm
vocab_size: 2000
output_dir: runs/small-sft

clean_reports: true
max_images: 2
jitter: 0.15
single_image_share: 0.2
learning_rate: 1.0e-3
encoder_learning_rate: 2.0e-4
lr_scheduler_type: cosine
warmup_steps: 50
weight_decay: 0.05
per_device_train_batch_size: 32
num_train_epochs: 14
bf16: auto
logging_steps: 80

max_new_tokens: 120
save_strategy: epoch
save_total_limit: 1
