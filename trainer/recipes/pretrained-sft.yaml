# DINOv2 and SmolLM2, joined by LoRA, with the indication. Give --dataset, a manifest of Open-i.
encoder_weights: facebook/dinov2-small
decoder_weights: HuggingFaceTB/SmolLM2-135M-Instruct
architecture:
  vision_config: {whole_image: true, pooled_grid: 4}
  context: [indication]
  weights_license: other
  weights_notice: >-
    These weights were trained on Open-i, the Indiana University chest X-ray collection of the U.S. National Library of
    Medicine (Demner-Fushman et al., 2016), which is under CC BY-NC-ND 4.0. They are for non-commercial research only.
dataset_name: Open-i
output_dir: runs/pretrained-sft

use_peft: true
lora_dropout: 0
clean_reports: true
max_images: 2
max_new_tokens: 128
generation_num_beams: 1
learning_rate: 1.0e-3
lr_scheduler_type: cosine
warmup_steps: 5
per_device_train_batch_size: 8
num_train_epochs: 3
bf16: auto
logging_steps: 10
save_steps: 20
save_total_limit: 1
