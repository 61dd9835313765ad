# The second stage of openi-small: a new decoder learns to say the prompt's findings, over the frozen encoder.
dataset: runs/openi-small/mixed.jsonl
dataset_name: Open-i's sentences, recombined into five reports a study
output_dir: runs/openi-small/decoder

encoder_weights: runs/openi-small/encoder
tokenizer: runs/openi-small/vocabulary
architecture:
  text_config: {hidden_size: 192, intermediate_size: 512, num_hidden_layers: 3, num_attention_heads: 4}
  fine_tuning:
    # A narrow decoder needs a high rate to learn a style, and the encoder a low one to keep what it knows.
    learning_rate: 1.0e-3
    encoder_learning_rate: 2.0e-5
    head_learning_rate: 1.0e-4
    frozen: stem|stages\.[01]\.|conv_dw
    warmup_steps: 20
    jitter: 0.12
    # Few reports teach the encoder nothing, and the decoder must see their few findings often to say them anew.
    few_reports: {learning_rate: 1.0e-3, num_train_epochs: 12, warmup_steps: 5, augment: false, cache_images: true}
  weights_license: other
  weights_notice: >-
    These weights were trained on Open-i, the Indiana University chest X-ray collection of the U.S. National Library of
    Medicine (Demner-Fushman et al., 2016), which is under CC BY-NC-ND 4.0, and on ChestX-ray14, provided by the NIH
    Clinical Center (Wang et al., 2017; https://nihcc.app.box.com/v/ChestXray-NIHCC). They are for non-commercial
    research only.

augment: false
cache_images: true
cache_folder: runs/openi-small/cache
single_image_share: 0.3
max_new_tokens: 120
learning_rate: 2.0e-3
lr_scheduler_type: cosine
warmup_steps: 50
weight_decay: 0.05
per_device_train_batch_size: 16
per_device_eval_batch_size: 64
num_train_epochs: 2
bf16: auto
attn_implementation: eager
logging_steps: 160

eval_steps: 10000  # only at the end, where it fits the thresholds
load_best_model_at_end: false
save_total_limit: 1
