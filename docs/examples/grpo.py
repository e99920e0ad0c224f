"""A few steps of GRPO on the CPU, on puzzles that are one move from the win: python grpo.py"""

from trl import GRPOConfig, GRPOTrainer

from cylinder_agents import puzzle_dataset, puzzle_reward

settings = GRPOConfig(  # as small as can be: real training needs far more of everything
    output_dir="runs/grpo",
    max_steps=2,
    per_device_train_batch_size=2,
    num_generations=2,
    max_completion_length=8,
    learning_rate=1e-5,
    logging_steps=1,
    save_strategy="no",
    use_cpu=True,
    bf16=False,
    gradient_checkpointing=False,
)
trainer = GRPOTrainer(
    model="HuggingFaceTB/SmolLM2-135M-Instruct",
    reward_funcs=puzzle_reward,
    args=settings,
    train_dataset=puzzle_dataset("LadderTiny-v0", distance=1, count=64),
)
trainer.train()
