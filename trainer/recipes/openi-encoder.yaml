# The first stage of openi-small: the encoder learns the findings. Give --dataset, a manifest of Open-i.
architecture:
  vision_config:
    backbone: convnext_tiny.fb_in22k_ft_in1k
    backbone_kwargs: {depths: [3, 3, 9, 0], drop_path_rate: 0.15}  # the last stage's blocks alone are 28 MB
    image_size: 256
  text_config: {hidden_size: 192, intermediate_size: 512, num_hidden_layers: 3, num_attention_heads: 4}
  weights_license: other
  weights_notice: >-
    These weights were trained on Open-i, the Indiana University chest X-ray collection of the U.S. National Library of
    Medicine (Demner-Fushman et al., 2016), which is under CC BY-NC-ND 4.0. They are for non-commercial research only.
encoder_weights: timm
frozen: stem|stages\.[01]\.|conv_dw
vocab_size: 2000
output_dir: runs/openi-encoder

clean_reports: true
reword_reports: 10
max_images: 2
jitter: 0.15
single_image_share: 0.2
finding_loss_weight: 12.0
borrowed_findings_share: 0.5
learning_rate: 1.0e-3
encoder_learning_rate: 3.0e-4
lr_scheduler_type: cosine
warmup_steps: 50
weight_decay: 0.05
per_device_train_batch_size: 16
num_train_epochs: 8
bf16: true
logging_steps: 40

eval_strategy: "no"
save_strategy: epoch
save_total_limit: 1
