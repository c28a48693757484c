//! Rules for a window that slides over an input of `[batch, channels, spatial dims...]`, batch optional.

use super::{narrow, shape_of};
use crate::error::{Error, Result, invalid};
use crate::shape::{MAX_DIMS, Shape};

/// One value for each spatial dim, and then zeros. A stride or dilation of 0 means the default.
#[derive(Debug, Clone, Copy, Default)]
pub struct Window {
    pub strides: [i64; MAX_DIMS],
    pub dilations: [i64; MAX_DIMS],
    pub padding_before: [i64; MAX_DIMS],
    pub padding_after: [i64; MAX_DIMS],
    /// For a transposed convolution only.
    pub output_padding: [i64; MAX_DIMS],
}

/// One spatial dim. No field is negative or passes `i64`, so a product of two, plus the rest, fits.
struct Slide {
    axis: usize,
    input: i128,
    kernel: i128,
    stride: i128,
    dilation: i128,
    before: i128,
    after: i128,
    output_padding: i128,
}

impl Slide {
    /// From the window's first element to its last.
    fn reach(&self) -> i128 {
        self.dilation * (self.kernel - 1) + 1
    }

    /// How many places the window has in the padded input.
    fn count_places(&self, ceil_mode: bool) -> Result<i128> {
        let padded = self.input + self.before + self.after;
        let overhang = if ceil_mode { self.stride - 1 } else { 0 };
        if self.reach() > padded + overhang {
            return Err(invalid!(
                "on axis {axis} the window spans {reach} elements, but the padded input has {padded}",
                axis = self.axis,
                reach = self.reach()
            ));
        }
        let last = (padded + overhang - self.reach()) / self.stride;
        let starts_past_input = ceil_mode && last * self.stride >= self.input + self.before;
        Ok(last + i128::from(!starts_past_input))
    }
}

/// An input's dims by their roles, beside the dims of a kernel.
struct Operands<'a> {
    batch: &'a [i64],
    channels: i64,
    spatial: &'a [i64],
    kernel: &'a [i64],
}

impl<'a> Operands<'a> {
    /// Fails with the reason, for the caller to put beside the shapes.
    fn new(input: &'a Shape, kernel: &'a [i64]) -> Result<Self, &'static str> {
        if kernel.is_empty() || kernel.iter().any(|&dim| dim < 1) {
            return Err("the window needs spatial dims, each at least 1");
        }
        let Some(batch_rank @ (0 | 1)) = input.rank().checked_sub(kernel.len() + 1) else {
            return Err("the input needs the window's spatial dims after channels and an optional batch");
        };
        let dims = input.dims();
        Ok(Self {
            batch: &dims[..batch_rank],
            channels: dims[batch_rank],
            spatial: &dims[batch_rank + 1..],
            kernel,
        })
    }

    fn output(&self, channels: i64, window: &Window, dim: impl Fn(Slide) -> Result<i128>) -> Result<Shape> {
        let Window { strides, dilations, padding_before, padding_after, output_padding } = window;
        let names = ["strides", "dilations", "padding_before", "padding_after", "output_padding"];
        for (name, values) in
            names.into_iter().zip([strides, dilations, padding_before, padding_after, output_padding])
        {
            for (index, &value) in values.iter().enumerate() {
                if index >= self.kernel.len() && value != 0 {
                    return Err(invalid!("{name}[{index}] is {value}, but must be 0 past the spatial dims"));
                } else if value < 0 {
                    return Err(invalid!("{name}[{index}] is {value}, but must not be negative"));
                }
            }
        }
        let spatial = (0..self.kernel.len()).map(|index| {
            let axis = self.batch.len() + 1 + index;
            let slide = Slide {
                axis,
                input: self.spatial[index].into(),
                kernel: self.kernel[index].into(),
                stride: strides[index].max(1).into(),
                dilation: dilations[index].max(1).into(),
                before: padding_before[index].into(),
                after: padding_after[index].into(),
                output_padding: output_padding[index].into(),
            };
            narrow(dim(slide)?, axis)
        });
        shape_of(self.batch.iter().copied().chain([channels]).map(Ok).chain(spatial))
    }

    /// The error for an option that breaks a rule in one spatial dim.
    fn bad_option(&self, slide: &Slide, name: &'static str, value: i128, rule: &'static str) -> Error {
        invalid!(
            "{name}[{index}] is {value}, but {rule}",
            index = slide.axis - self.batch.len() - 1,
            value = value as i64
        )
    }
}

/// Checks the channels of either kind of convolution. Returns the operands and the output's channels.
fn convolution_operands<'a>(
    input: &'a Shape,
    weight: &'a Shape,
    groups: i64,
    transposed: bool,
) -> Result<(Operands<'a>, i64)> {
    let groups = if groups == 0 { 1 } else { groups };
    let refusal =
        |reason| invalid!("input {input}, weight {weight} and groups {groups} make no convolution: {reason}");
    let [all, per_group, kernel @ ..] = weight.dims() else {
        return Err(refusal("the weight needs two channel dims before its spatial dims"));
    };
    let operands = Operands::new(input, kernel).map_err(refusal)?;
    if groups < 1 || weight.is_empty() || all % groups != 0 {
        return Err(refusal(
            "the channels and groups must be positive, and groups must divide the weight's dim 0",
        ));
    }
    // S2 holds, since `groups` is at most `all`.
    let (taken, made) = if transposed { (*all, per_group * groups) } else { (per_group * groups, *all) };
    if operands.channels != taken {
        return Err(refusal(match transposed {
            true => "the input's channels must be the weight's dim 0",
            false => "the input's channels must be the weight's dim 1 times groups",
        }));
    }
    if input.is_empty() && operands.batch != [0] {
        return Err(refusal("a spatial dim may be 0 only in an empty batch"));
    }
    Ok((operands, made))
}

/// The weight is `[output channels, input channels / groups, kernel...]`. 0 groups mean 1.
pub fn convolution(input: &Shape, weight: &Shape, groups: i64, window: &Window) -> Result<Shape> {
    let (operands, channels) = convolution_operands(input, weight, groups, false)?;
    operands.output(channels, window, |slide| match slide.output_padding {
        0 => slide.count_places(false),
        value => Err(operands.bad_option(&slide, "output_padding", value, "must be 0 unless transposed")),
    })
}

/// The weight is `[input channels, output channels / groups, kernel...]`. 0 groups mean 1.
pub fn transposed_convolution(input: &Shape, weight: &Shape, groups: i64, window: &Window) -> Result<Shape> {
    let (operands, channels) = convolution_operands(input, weight, groups, true)?;
    operands.output(channels, window, |slide| {
        if slide.output_padding >= slide.stride.max(slide.dilation) {
            let rule = "must be less than the stride or the dilation";
            return Err(operands.bad_option(&slide, "output_padding", slide.output_padding, rule));
        }
        Ok((slide.input - 1) * slide.stride + slide.reach() - slide.before - slide.after
            + slide.output_padding)
    })
}

/// The default stride is the kernel's dim. With `ceil_mode` the last window may hang over the padding's end.
pub fn pooling(input: &Shape, kernel: &[i64], window: &Window, ceil_mode: bool) -> Result<Shape> {
    let refusal = |reason| invalid!("input {input} cannot be pooled with window {kernel:?}: {reason}");
    let operands = Operands::new(input, kernel).map_err(refusal)?;
    if operands.channels == 0 || operands.spatial.contains(&0) {
        return Err(refusal("only the batch may be empty"));
    }
    let mut window = *window;
    for (stride, &dim) in window.strides.iter_mut().zip(kernel).filter(|(stride, _)| **stride == 0) {
        *stride = dim;
    }
    operands.output(operands.channels, &window, |slide| {
        for (name, padding) in [("padding_before", slide.before), ("padding_after", slide.after)] {
            if padding > slide.kernel / 2 {
                return Err(operands.bad_option(&slide, name, padding, "must be at most half the window"));
            }
        }
        slide.count_places(ceil_mode)
    })
}
