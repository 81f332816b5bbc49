"""What the page's player needs: where each button leads in each block, and the predictions that there is room for.

The page cannot run the decoder, so each picture is decoded here. A state is one point of each block; the blocks' tables
are small even where their product has millions of states, so the latent goes on moving where the pictures run out.
"""

from symfactor.report.player.page_data import player_data

__all__ = ["player_data"]
