# The paper's first stage, in float32 on one H100. Give --dataset: see "The paper's training set" in docs/datasets.md.
encoder_weights: aehrc/uniformer_base_tl_384
tokenizer: aehrc/cxrmate-rrg24
output_dir: runs/paper-sft

learning_rate: 5.0e-5
lr_scheduler_type: constant
weight_decay: 0.01  # AdamW's default; the paper names none
max_grad_norm: 0
per_device_train_batch_size: 16
per_device_eval_batch_size: 32
num_train_epochs: 32
dataloader_num_workers: 8

eval_strategy: epoch
save_strategy: epoch
save_total_limit: 2
metric_for_best_model: chexbert-macro-f1
load_best_model_at_end: true
