"""Image augmentation."""

from tfddpg.runtime.backend import tf


def random_shift(images: tf.Tensor, most: int, key: tf.Tensor) -> tf.Tensor:
    """Move each image by up to `most` pixels each way, repeating its edge (Kostrikov et al. 2021).

    Args:
        images: [B, C, H, W]. All channels of an image move together.
        key: [2] random key.
    """
    batch, _, height, width = images.shape
    shift = tf.random.stateless_uniform([2, batch, 1], key, -most, most + 1, tf.int32)
    rows = tf.clip_by_value(tf.range(height) + shift[0], 0, height - 1)
    columns = tf.clip_by_value(tf.range(width) + shift[1], 0, width - 1)
    images = tf.gather(images, rows, axis=2, batch_dims=1)
    return tf.gather(images, columns, axis=3, batch_dims=1)
