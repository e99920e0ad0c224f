# PPO for RL Baselines3 Zoo, with no wrappers. docs/training.md has the command.
# RL Zoo keeps env_kwargs from its evaluation env, so add the flag that stands beside an id.

Cylinder/Ladder-v0: &ladder  # --eval-env-kwargs forecast:True
  policy: MlpPolicy
  n_timesteps: 3_000_000
  n_envs: 128
  env_kwargs: { reward: sparse, any_tier: true, forecast: true }
  n_steps: 64
  batch_size: 1024
  n_epochs: 2
  gamma: 0.85
  gae_lambda: 0.3
  ent_coef: 0.05
  learning_rate: lin_0.002
  policy_kwargs: "dict(net_arch=[256, 128], activation_fn=nn.ReLU)"

Cylinder/LadderClassic-v0:
  <<: *ladder
  n_timesteps: 500_000
  env_kwargs: { reward: shaped, max_episode_steps: 12 }
  gamma: 0.8
  gae_lambda: 1.0
  policy_kwargs: "dict(net_arch=[128, 128], activation_fn=nn.ReLU)"

Cylinder/LadderTiny-v0:  # --eval-env-kwargs forecast:True
  <<: *ladder
  n_timesteps: 300_000

Cylinder/LadderSmall-v0:  # --eval-env-kwargs forecast:True
  <<: *ladder
  n_timesteps: 1_000_000

Cylinder/LadderLarge-v0: *ladder  # --eval-env-kwargs forecast:True

Cylinder/Maze-v0: &maze  # --eval-env-kwargs history:7
  policy: MlpPolicy
  n_timesteps: 1_000_000
  n_envs: 128
  env_kwargs: { reward: shaped, history: 7 }
  n_steps: 32
  batch_size: 1024
  n_epochs: 4
  gamma: 0.97
  gae_lambda: 0.9
  ent_coef: 0.01
  learning_rate: lin_0.002
  policy_kwargs: "dict(net_arch=[64, 64], activation_fn=nn.ReLU)"

Cylinder/MazeClassic-v0:
  <<: *maze
  n_timesteps: 50_000
  env_kwargs: { reward: moves }

Cylinder/MazeTreasure-v0:  # --eval-env-kwargs history:7 visits:True
  <<: *maze
  n_timesteps: 2_000_000
  env_kwargs: { reward: shaped, history: 7, visits: true }
  gamma: 0.985

Cylinder/MazeRandom-v0:  # --eval-env-kwargs history:1 visits:True
  <<: *maze
  n_timesteps: 2_000_000
  env_kwargs: { reward: shaped, history: 1, visits: true }
