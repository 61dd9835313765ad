# The paper's second stage, in float32 on one H100. Give --dataset. --entropy_weight 0 is its SCST run.
model: runs/paper-sft
output_dir: runs/paper-rl

reward: radgraph-f1
entropy_weight: 0.05
top_k: 50
learning_rate: 5.0e-6
lr_scheduler_type: constant
weight_decay: 0.01  # AdamW's default; the paper names none
max_grad_norm: 0
per_device_train_batch_size: 8
per_device_eval_batch_size: 32
num_train_epochs: 1
dataloader_num_workers: 8
logging_steps: 50

eval_strategy: steps
eval_steps: 0.02  # 50 times an epoch
save_steps: 0.02
save_total_limit: 2
metric_for_best_model: chexbert-macro-f1
load_best_model_at_end: true
