// The kernel sigmoid, compiled by Cubelet.

struct Parameters {
    extent_0_0: i32,
    x_offset_0: u32,
    zero_0: u32,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read_write> x_0: array<f32>;

fn pin_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ u32(u32(parameters.zero_0)));
}

fn is_nan_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & (2147483647u | u32(u32(parameters.zero_0)))) > 2139095040u;
}

fn is_finite_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & (2147483647u | u32(u32(parameters.zero_0)))) < 2139095040u;
}

fn divide_f32(dividend: f32, divisor: f32) -> f32 {
    let scale = select(f32(1), f32(0.25), (abs(divisor) > f32(0x1p126)));
    let a = pin_f32(dividend * scale);
    let b = divisor * scale;
    let rough = pin_f32(a / b);
    let rest = fma(-rough, b, a);
    let better = pin_f32(fma(rest, f32(0.9999998) / b, rough));
    return select(rough, better, is_finite_f32(better) & (rest != f32(0)));
}

@compute @workgroup_size(128)
fn main(
    @builtin(local_invocation_index) invocation: u32,
    @builtin(workgroup_id) workgroup: vec3<u32>,
    @builtin(num_workgroups) workgroups: vec3<u32>,
) {
    // kernels.py:19: def sigmoid(x):
    let i_0 = (i32(workgroup.y * workgroups.x + workgroup.x) * 128) + i32(invocation);
    let v_0 = u32(i_0);
    if v_0 < u32(parameters.extent_0_0) {
        // kernels.py:21: x[i] = 1 / (1 + cb.exp(-x[i]))
        let v_1 = (parameters.x_offset_0 >> 2u) + v_0;
        let v_2 = x_0[v_1];
        let v_3 = -v_2;
        let shifted_0 = fma(v_3, 1.442695f, 1.2583039e+07f);
        let n_0 = pin_f32(shifted_0) - 1.2583039e+07f;
        let exponent_0 = bitcast<i32>(shifted_0);
        let r_0 = fma(n_0, 1.9046542e-09f, fma(n_0, -0.6931472f, pin_f32(v_3)));
        let total_0 = fma(0.0013821422f, r_0, 0.008368688f);
        let total_1 = fma(total_0, r_0, 0.041668262f);
        let total_2 = fma(total_1, r_0, 0.16666521f);
        let total_3 = fma(total_2, r_0, 0.49999994f);
        let total_4 = fma(total_3, r_0, 1.0f);
        let total_5 = fma(total_4, r_0, 1.0f);
        let power_0 = bitcast<f32>(exponent_0 << 23u);
        let result_0 = total_5 * power_0;
        let is_extreme_0 = abs(v_3) > 87.0f;
        var result_1 = result_0;
        if is_extreme_0 {
            let held_0 = select(min(select(max(v_3, -105.0f), v_3, is_nan_f32(v_3)), 90.0f), select(max(v_3, -105.0f), v_3, is_nan_f32(v_3)), is_nan_f32(select(max(v_3, -105.0f), v_3, is_nan_f32(v_3))));
            let shifted_1 = fma(held_0, 1.442695f, 1.2583166e+07f);
            let n_1 = pin_f32(shifted_1) - 1.2583166e+07f;
            let exponent_1 = bitcast<i32>(shifted_1);
            let r_1 = fma(n_1, 1.9046542e-09f, fma(n_1, -0.6931472f, held_0));
            let total_6 = fma(0.0013821422f, r_1, 0.008368688f);
            let total_7 = fma(total_6, r_1, 0.041668262f);
            let total_8 = fma(total_7, r_1, 0.16666521f);
            let total_9 = fma(total_8, r_1, 0.49999994f);
            let total_10 = fma(total_9, r_1, 1.0f);
            let total_11 = fma(total_10, r_1, 1.0f);
            let first_0 = (exponent_1 << 22u) & (-8388608);
            let result_2 = (total_11 * bitcast<f32>(first_0)) * bitcast<f32>((exponent_1 << 23u) - first_0);
            result_1 = result_2;
        }
        x_0[v_1] = divide_f32(1.0f, result_1 + 1.0f);
    }
}
