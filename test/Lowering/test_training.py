"""Gradients, and the steps that apply them."""

import numpy as np
import tensorflow as tf
from harness import normal
from tf_models import COUNT, SCALAR, module_of, signature


def descend(loss_of, *weights):
    with tf.GradientTape() as tape:
        loss = loss_of()
    for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        weight.assign_sub(0.05 * tf.convert_to_tensor(gradient))
    return loss


def test_training_loop_with_large_products(compare):
    m = module_of(w1=normal(96, 128) / 10, b=normal(128), w2=normal(128, 10) / 10)

    @signature(tf.TensorSpec([None, 96]), tf.TensorSpec([None], tf.int32), COUNT)
    def train(x, labels, steps):
        def loss_of():
            logits = tf.tanh(x @ m.w1 + m.b) @ m.w2
            return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))

        for _ in tf.range(steps):
            descend(loss_of, m.w1, m.b, m.w2)
        return {"loss": loss_of()}

    model = compare(m, train)
    model.check("train", x=normal(128, 96), labels=np.arange(128) % 10, steps=3)
    model.check("train", x=normal(2, 96), labels=[4, 9], steps=2)


def test_convolutional_step(compare):
    m = module_of(kernel=normal(3, 3, 2, 4) / 4, bias=normal(4))

    @signature(tf.TensorSpec([2, 8, 8, 2]))
    def train(images):
        def loss_of():
            y = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, m.kernel, 1, "SAME"), m.bias))
            return tf.reduce_mean(tf.nn.max_pool2d(y, 2, 2, "VALID") ** 2)

        return {"loss": descend(loss_of, m.kernel, m.bias)}

    compare(m, train).check("train", images=normal(2, 8, 8, 2))


def test_gradient_through_a_loop(compare):
    m = module_of(w=normal(3, 3) / 2, embedding=normal(5, 3))

    @signature(tf.TensorSpec([4], tf.int32))
    def train(tokens):
        def loss_of():
            xs = tf.gather(m.embedding, tokens)
            h = tf.zeros([1, 3])
            for i in tf.range(4):
                h = tf.tanh(h @ m.w + xs[i])
            return tf.reduce_sum(h * h)

        return {"loss": descend(loss_of, m.w, m.embedding)}

    model = compare(m, train)
    model.check("train", tokens=[0, 3, 3, 1])
    model.check("train", tokens=[4, 2, 0, 1])


def test_gradient_through_a_branch(compare):
    m = module_of(w=normal(6))

    @signature(SCALAR)
    def train(x):
        def loss_of():
            y = m.w * x
            return tf.reduce_sum(tf.cond(x > 0, lambda: tf.sin(y) * y, lambda: tf.exp(y) ** 2))

        return {"loss": descend(loss_of, m.w)}

    model = compare(m, train)
    model.check("train", x=0.7)
    model.check("train", x=-0.4)


def test_fused_optimizers(compare):
    keys = ["adam", "m", "v", "momentum", "velocity", "rms", "ms", "mom", "sparse", "sums"]
    m = module_of(**{key: np.abs(normal(4, 3, seed=i)) + 0.1 for i, key in enumerate(keys)})
    ops = tf.raw_ops

    @signature(tf.TensorSpec([4, 3]))
    def step(g):
        decay = {"beta1": 0.9, "beta2": 0.99, "beta1_power": 0.81, "beta2_power": 0.98}
        common = {"lr": 0.1, "grad": g}
        ops.ResourceApplyAdam(
            var=m.adam.handle, m=m.m.handle, v=m.v.handle, epsilon=1e-7, **decay, **common
        )
        common["momentum"] = 0.9
        ops.ResourceApplyKerasMomentum(
            var=m.momentum.handle, accum=m.velocity.handle, use_nesterov=True, **common
        )
        ops.ResourceApplyRMSProp(
            var=m.rms.handle, ms=m.ms.handle, mom=m.mom.handle, rho=0.9, epsilon=1e-7, **common
        )
        ops.ResourceSparseApplyAdagrad(
            var=m.sparse.handle, accum=m.sums.handle, lr=0.1, grad=g[:2], indices=[3, 0]
        )
        return {"adam": m.adam.read_value()}

    model = compare(m, step)
    model.check("step", g=normal(4, 3))
    model.check("step", g=normal(4, 3, seed=5))
